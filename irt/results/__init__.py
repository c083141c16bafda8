"""What is published: the contents of a release, and the tables that are made from it or from one fit."""
