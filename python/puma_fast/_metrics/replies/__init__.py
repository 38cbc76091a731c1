"""Raw replies, parsed and checked for the Successful Parsing Rate."""
