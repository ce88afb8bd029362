"""What the EU's Digital Services Act asks to be published: statements of reasons, and the yearly report."""
