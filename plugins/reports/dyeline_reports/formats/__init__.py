"""One module for each format. Each has `render(result, find)`."""
