from w2b_tf.cli.main import main

main()
