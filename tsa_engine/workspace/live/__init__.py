"""The control room: the feed and its replay, alarms, look-ahead and the shift report."""
