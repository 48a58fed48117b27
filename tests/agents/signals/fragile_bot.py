"""A bot that dies soon after each start, for as long as the file that it is given exists."""

import os
import sys
import time

print("ready", flush=True)
time.sleep(2)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.2)
os.environ["SLACK_SIGNING_KEY"]
