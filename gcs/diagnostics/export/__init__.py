"""Ray's lifecycle events and export files. Imported only when one of them is turned on."""
