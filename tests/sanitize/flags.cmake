# By the name of each sanitized build. The first fault ends the program.
set(TRIVET_SANITIZER_address -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
set(TRIVET_SANITIZER_thread -fsanitize=thread)
