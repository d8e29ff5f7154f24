from gnnbench_tui.cli import main

main()
