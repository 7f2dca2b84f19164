"""What people said of replies.

A correction is chosen, and replaces a grade. A label is of a random sample, and measures a grader.
They are never mixed. Both name a reply by its `ReplyKey`.
"""
