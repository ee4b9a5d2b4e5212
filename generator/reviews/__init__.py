"""Reviews: how one pull request, commit or range of commits was made.

`discovery` reads changes from git and `store` keeps them. `grouping` joins them to the turns of the runs, `lines`
attributes their added lines, and `builder` makes each `Review`, which `page` and `exports` write out.
"""
