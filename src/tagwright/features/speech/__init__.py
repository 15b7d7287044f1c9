"""What is said in a post's sound or clip, as more of its text.

    path or bytes -> `io.media` -> windows of speech (`detection`) -> `whisper` -> disk cache -> the text

`view` imports the rest only once there is a recording, and Whisper is loaded only once there is speech.
"""
