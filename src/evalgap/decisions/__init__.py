"""How people's decisions on replies are named, stored and put into a table of scores.

It lies below the loader, which reads them. `review` asks for them and judges by them.
"""
