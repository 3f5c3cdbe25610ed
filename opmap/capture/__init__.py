"""What runs inside the user's Python, which may be as old as 3.6 and has no opmap. Standard library only.

A compiler's `hook.py` has a function `install`, which is called once the user's Python has imported the compiler. It
may import only the standard library, the compiler and, by relative imports, its siblings and this package. It must not
change what the build prints or writes. `patching` wraps functions, and `streams` copies native output.

    def install(acme, captures):
        def partition(call):
            capture = captures.new(call.args[0])  # the model's path
            with captures.guard():  # an error in here becomes a warning
                capture.add("source", Path(call.args[0]))
            with capture.attempt():  # records a failure or a crash
                result = call()
            with captures.guard():
                capture.add("partitioned", result.serialize())
                if capture.save():  # false for a repeat
                    capture.attach("log", result.log)
            return result

        wrap(acme, "partition", partition)

Builds whose added files are equal share one capture, so `attach` what varies between repeats. The watcher's
`collect(capture)` then runs in opmap's Python, and returns a `Mapping`. There, `capture.read` raises an error that
names the model if the build failed.
"""
