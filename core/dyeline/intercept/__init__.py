"""What reaches into the process: patches, threads, tool bodies and the fence."""
