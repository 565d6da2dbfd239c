"""One module for each kind of file, with a `sample` and a `carrier`."""
