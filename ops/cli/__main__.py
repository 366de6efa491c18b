from moorage.ops.cli.app import main

main()
