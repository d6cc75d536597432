from callmend.parsers import unknown_call as unknown_call
