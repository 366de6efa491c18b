from moorage.ops.protocol import json_schema

print(json_schema())
