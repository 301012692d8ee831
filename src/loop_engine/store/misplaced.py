"""Keys that hold the engine back. Where one has no effect, its owner believes in a limit that is not there."""

_IN_JOB, _IN_REPO = "a job in schedule.json", "a repo's entry in registry.json"
_IN_POLICY = '"merge_policy" in loop-settings.json'
_NO_WORK = f'For a repo, write "role": "read-only". For a job, write "enabled": false or "paused_until" in {_IN_JOB}.'
_FIXES = {
    "hide_paths": "Move it to the repo's entry in registry.json.",
    "allow_paths merges": f"Move it to {_IN_JOB}, or to {_IN_REPO}.",
    "hold_paths": f'Move it to {_IN_JOB} or {_IN_REPO}, or write "protected_paths" in {_IN_POLICY}.',
    "protected_paths forbidden_paths": f'Move it to {_IN_POLICY}. For one job or repo, write "hold_paths".',
    "auto_merge": f'Move it to {_IN_POLICY}. For one job or repo, write "merges".',
    "enabled disabled paused paused_until status writes_prs": _NO_WORK,
    "limits window": f"Move it to {_IN_JOB}, or to the top of loop-settings.json.",
    "usd tokens calls minutes daily monthly": (
        'Budgets go in a job\'s "limits", or in "day" or "month" of the "limits" in loop-settings.json.'
    ),
}
FIX_FOR = {key: fix for keys, fix in _FIXES.items() for key in keys.split()}
