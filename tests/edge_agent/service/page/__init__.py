"""The page, in Chromium. Screenshots go to the folder in SCREENSHOTS, if it is set."""
