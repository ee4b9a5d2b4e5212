"""Find agents' logs and parse them into `Transcript`s.

Each agent has one `LogReader`, listed in `registry`. Only this package knows an agent's files, record formats, tool
names and argument keys.
"""
