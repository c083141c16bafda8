"""From an edition to the files of a release, and from there to `published/`."""
