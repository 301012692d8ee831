"""The JSON Schema of the job's `with`."""

FOLDER = "docs/missions"

SETTINGS = {
    "properties": {
        "folder": {
            "description": "Where in the target each mission gets a folder.",
            "type": "string",
            "format": "inner-path",
            "pattern": r"^\w[\w./-]*$",
            "default": FOLDER,
        }
    }
}
