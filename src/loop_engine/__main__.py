from loop_engine.cli import main

main()
