"""Writing results safely, under keys made of all that decides them."""
