"""The studies that ship with guiderail. Each registers under `guiderail.studies`."""
