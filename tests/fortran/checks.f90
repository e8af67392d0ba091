! What the Fortran test programs share. A failed check ends the job; a program that passes is silent.
module checks
  implicit none
contains
  subroutine check(condition, what)
    logical, intent(in) :: condition
    character(*), intent(in) :: what
    if (condition) return
    write (0, *) 'failed: ', what
    error stop
  end subroutine
end module
