"""Users' own code: its files, its parameters, and its instances. Built-in plain classes go through it too."""
