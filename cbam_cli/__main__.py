from cbam_cli.cli import main

main()
