"""The `gate` command: is the new system no worse than the base by more than a margin?"""
