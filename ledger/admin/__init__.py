"""The admin's frame: the site, and what any app plugs its pages, panels and commands into."""
