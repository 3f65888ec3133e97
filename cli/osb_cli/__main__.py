from osb_cli.main import main

main()
