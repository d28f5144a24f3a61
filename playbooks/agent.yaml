description: Hand whatever is left to the coding agent, if the config names one.
order: 90
agent: true
