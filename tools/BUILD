[
    py_binary(
        name = command,
        srcs = [command + ".py"],
        legacy_create_init = False,
        deps = ["//:packages"],
    )
    for command in [
        "doctor",
        "evaluate",
        "export",
        "train",
    ]
]
