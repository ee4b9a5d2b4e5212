"""The lists of built-in rules."""

from . import commands, kubernetes, pairs, private_keys, providers, secret_files, tables

#: Rules that recognize a secret by its own format, wherever it occurs.
FORMAT_RULES = [*providers.RULES, *private_keys.RULES]
#: Rules that recognize a secret by the name, command or file that it appears with.
CONTEXT_RULES = [*pairs.RULES, *tables.RULES, *commands.RULES, *secret_files.RULES, *kubernetes.RULES]
