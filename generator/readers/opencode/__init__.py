"""OpenCode: `reader` lists sessions, `storage` loads them from exports or the database, `messages` parses them."""
