from resolverd.cli import main

main()
