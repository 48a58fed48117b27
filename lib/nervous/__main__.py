from nervous.cli import main

main()
