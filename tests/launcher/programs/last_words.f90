! Prints a line and kills itself. With an argument it writes to two files instead, and calls
! MPI_Abort in the middle of a PRINT statement.
program last_words
  implicit none
  include 'mpif.h'
  integer :: unit, error
  character(8) :: text

  print '(a)', 'before'
  if (command_argument_count() == 0) call kill(getpid(), 9)
  call MPI_Init(error)
  write (text, '(i0)') 12
  open (12, file='numbered')
  open (newunit=unit, file='new')
  write (12, '(a)') trim(text)
  write (unit, '(a)') 'new'
  print *, give_up()
contains
  integer function give_up()
    call MPI_Abort(MPI_COMM_WORLD, 7, give_up)
  end function
end program
