"""The built-in detectors of secrets in one text.

A secret is recognized by its format (`providers`, `private_keys`, `randomness`) or by its context. The context
recognizers (`pairs`, `tables`, `commands`) only extract a name, a value and the binding between them; `decision`
classifies every such pair by one table. `catalog` lists the rules.
"""
