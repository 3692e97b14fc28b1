"""`greenloop init`: adds greenloop to another tool's settings, or takes it out."""
