"""Reader for the chats of GitHub Copilot in VS Code."""
