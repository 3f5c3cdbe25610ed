"""The names by which opmap and the hooks in a watched command find each other's files."""

VARIABLE = "OPMAP_CAPTURES"  # names the folder that holds the files below
PROFILE = "OPMAP_PROFILE"  # set to 1 if a runtime's hook is to switch profiling on

HOOKS = "hooks"  # a line a hook, with the watched module and the hook's path
STARTED = "started"  # exists once a Python has found the hooks
PROBLEMS = "problems"  # a line for each error of a hook's own
CONTENTS = "contents"  # a folder with each distinct captured file, named by its digest
BUILDS = "builds"  # a folder with `PROCESS-DIGEST.json` for each distinct build, and attachments in `PROCESS-DIGEST/`
