"""Reading eval's page without a browser."""

import json
import re
import zlib
from base64 import b64decode


def episodes_on(page):
    block = re.search('class="block">(.*?)<', page)[1]
    return json.loads(zlib.decompress(b64decode(block)))["episodes"]
