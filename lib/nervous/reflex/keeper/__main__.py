from nervous.reflex.keeper.server import main

main()
