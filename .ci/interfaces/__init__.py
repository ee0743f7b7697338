"""Lists each public interface as lines, such that an addition only adds lines, and any break takes one away.

What can't grow without breaking a user is one line as a whole: a C struct, an exhaustive enum, what a call requires.
"""
