"""How each result looks in a terminal. Every module has a `render(console, value)`."""
