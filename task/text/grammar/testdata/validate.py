"""Reads a schema and a text from each line, and prints those that do not agree."""

import json
import sys
from decimal import Decimal

from jsonschema import Draft202012Validator

lines = list(sys.stdin)
for line in lines:
    schema, text = (json.loads(part, parse_float=Decimal) for part in json.loads(line))
    for error in Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER).iter_errors(text):
        print(line, error.message)
print("checked", len(lines))
