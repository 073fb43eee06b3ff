"""Read recordings of any common format as mono samples. See docs/audio.md."""

from latens.formats.audio.pcm import RAW_ENCODINGS, RawFormat
from latens.formats.audio.reading import Audio, read_audio

__all__ = ["AUDIO_SUFFIXES", "RAW_ENCODINGS", "Audio", "RawFormat", "read_audio"]

# For finding recordings in a folder. Reading a file never depends on its suffix.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aifc", ".aiff", ".au", ".snd", ".caf"}
    | {".sph", ".nist", ".wv1", ".wv2", ".voc", ".raw", ".pcm", ".ul", ".ulaw", ".al", ".alaw"}
    | {".flac", ".wv", ".ogg", ".oga", ".opus", ".spx", ".mp2", ".mp3", ".aac", ".amr", ".wma"}
    | {".m4a", ".m4b", ".mp4", ".mov", ".3gp", ".3gpp", ".3ga", ".webm", ".weba", ".mka", ".mkv"}
)
