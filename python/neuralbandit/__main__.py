from neuralbandit._cli import main

raise SystemExit(main())
