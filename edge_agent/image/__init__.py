"""Pictures of signatures: from pixels to ink, and from ink to features.

Only `signature` can be imported without the image extra.
"""
