"""The shipped mission job, with a shell script that plays each step."""

import shlex

from rig.shipped import add_shipped_job, say

PASS = {"verdict": "pass", "reasons": []}
FRAME = {
    "goal": "It greets and parts.",
    "assumptions": ["English will do."],
    "checks": [
        {"text": "Greets", "command": "test -e a.txt"},
        {"text": "Parts", "command": "test -e b.txt"},
        "Is kind",
    ],
}
SPEC = "- R1: It greets.\n- **R2**: It parts.\n"
ROADMAP = """- [ ] **M1**: Write a.txt (paths: a.txt)
  Meets: R1
  Check: `grep hello a.txt`
- [ ] **M2**: Write b.txt (needs: M1) (paths: b.txt)
  Meets: R2
  Check: it says goodbye
"""
FOLDER = """folder=$(printf %s "$prompt" | grep -o 'docs/missions/[a-z0-9-]*-[0-9a-f]*' | head -1); mkdir -p $folder"""


def specifying(roadmap=ROADMAP):
    files = {"spec.md": SPEC, "roadmap.md": roadmap}
    return FOLDER + "".join(f"; printf %s {shlex.quote(text)} > $folder/{name}" for name, text in files.items())


def add_mission(fleet, *, spec=None, build=None, judge=None, handoff=None, **keys):
    steps = {
        "Frame": say(FRAME),
        "Write the spec": spec or specifying(),
        "Build": build
        or "case $prompt in *'M2: Write'*) echo bye > b.txt;; *) echo hello > a.txt; echo Chose hello;; esac",
        "Judge": judge or say(PASS),
        "Hand": handoff or f"{FOLDER}; echo '# Mine' > $folder/handoff.md",
    }
    cases = "".join(f"'# {heading}'*) {script}\n;; " for heading, script in steps.items())
    add_shipped_job(fleet, "mission", f"prompt=$(cat); case $prompt in {cases}*) exit 1;; esac", **keys)


def paper(repo, name):
    [path] = (path for path in repo.files() if path.endswith(name))
    return repo.read(path)
