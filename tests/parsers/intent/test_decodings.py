from callmend.parsers.intent.decodings import Decoded, text_cache


def test_a_cache_is_bounded_in_texts_as_well_as_in_characters():
    short, long = text_cache(1_000_000), text_cache(1_000_000)
    short.update((number, Decoded(str(number))) for number in range(3000))
    long.update((number, Decoded("a" * 100_000)) for number in range(10))
    assert (len(short), len(long)) == (2000, 5)
