from phonlang.cli import main

main()
