"""Views, Moves and Plans. This floor describes copies and never touches the data."""
