"""`loops init NEW --from OLD`: converts a version-2 control repo. The ordinary `init` then finishes NEW."""
