"""Users' own tables and graph files: sheets of text, then keys, typed columns, roles and a dataset."""
