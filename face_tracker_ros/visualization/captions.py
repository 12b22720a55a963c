"""Plain-language names of the action units and the events."""

ACTION_UNIT_CAPTIONS = {
    "au01": "inner brow",
    "au02": "outer brow",
    "au04": "brow down",
    "au10": "upper lip",
    "au12": "smile",
    "au15": "lip down",
    "au20": "lip stretch",
    "au26": "jaw drop",
    "au45": "blink",
}
# The overlay shows only these events: the end of a signal is visible as the signal's absence.
EVENT_CAPTIONS = {
    "entered": "entered",
    "left": "left",
    "id_changed": "recognized",
    "eye_contact_start": "eye contact",
    "speech_start": "speaks",
    "smile_start": "smile",
    "blink": "blink",
    "nod": "nod",
    "shake": "shake",
}
